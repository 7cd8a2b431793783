// SPDX-License-Identifier: GPL-2.0
/*
 * Lets the guest outlast a system sleep.
 *
 * It keeps the 9p mounts and the serial ports out of the sleep: after the reset that virtio does on
 * waking, 9p never answers again, and ports that were open are dead.  It also ends a suspend to
 * idle, for which QEMU's clock raises no ACPI event.
 */

#include <linux/module.h>
#include <linux/pci.h>
#include <linux/platform_device.h>
#include <linux/pm_domain.h>
#include <linux/suspend.h>
#include <linux/timer.h>
#include <linux/virtio_ids.h>

#define SLEEP_SECONDS 3

static void ring(struct timer_list *unused)
{
	pm_system_wakeup();
}

/* The guest has no idle state in which timers stop. */
static DEFINE_TIMER(alarm, ring);

/* This is the last phase, so a driver that is slow to suspend cannot make the alarm early. */
static int set_alarm(struct device *unused)
{
	mod_timer(&alarm, jiffies + SLEEP_SECONDS * HZ);
	return 0;
}

static struct dev_pm_domain alarm_domain = { .ops.suspend_noirq = set_alarm };

static int __init awake_init(void)
{
	struct platform_device *clock;
	struct pci_dev *pdev = NULL;

	clock = platform_device_register_simple(KBUILD_MODNAME, PLATFORM_DEVID_NONE, NULL, 0);
	if (IS_ERR(clock))
		return PTR_ERR(clock);
	dev_pm_domain_set(&clock->dev, &alarm_domain);

	for_each_pci_dev(pdev) {
		if (pdev->vendor == PCI_VENDOR_ID_REDHAT_QUMRANET &&
		    (pdev->device == VIRTIO_TRANS_ID_9P || pdev->device == VIRTIO_TRANS_ID_CONSOLE))
			dev_pm_syscore_device(&pdev->dev, true);
	}
	return 0;
}
module_init(awake_init);

MODULE_DESCRIPTION("Lets the lab's guest outlast a system sleep");
MODULE_LICENSE("GPL");
