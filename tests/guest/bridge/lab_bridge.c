// SPDX-License-Identifier: GPL-2.0
/*
 * Makes the root port above a Tavor pass for the bridge inside that chip, while this module is
 * loaded.  The port gets the bridge's IDs and a PCI-X capability, and shares the card's resets:
 * it is absent for a while, and comes back with its registers cleared.  Each write is logged.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/pci.h>

/* QEMU's root port has nothing here. */
#define PCI_X		0xf0
#define UPSTREAM	(PCI_X + 0x8)
#define DOWNSTREAM	(PCI_X + 0xc)
#define ABSENT_READS	3

static char *address;
module_param_named(port, address, charp, 0444);
MODULE_PARM_DESC(port, "The address of the root port");

static bool pci_x = true;
module_param(pci_x, bool, 0644);
MODULE_PARM_DESC(pci_x, "Whether it has the PCI-X capability");

static struct pci_dev *port;
static struct pci_ops *real_ops;
static u32 real_id;

static DEFINE_RAW_SPINLOCK(lock);
static u32 split_controls[2];
/* Whether the card's present lack of a configuration has been passed on to the bridge. */
static bool wiped;
static unsigned int absent_reads;

static u32 real_read(struct pci_bus *bus, unsigned int devfn, int where)
{
	u32 value = ~0;

	real_ops->read(bus, devfn, where, sizeof(value), &value);
	return value;
}

/* The write to the reset register cannot be seen from here, but its effect on the card can. */
static void follow_card(void)
{
	u32 command = real_read(port->subordinate, 0, PCI_COMMAND);
	int where;

	if (PCI_POSSIBLE_ERROR(command))
		return;
	if (command & PCI_COMMAND_MEMORY) {
		wiped = false;
	} else if (!wiped) {
		pr_info("reset\n");
		wiped = true;
		absent_reads = ABSENT_READS;
		memset(split_controls, 0, sizeof(split_controls));
		for (where = PCI_COMMAND; where < PCI_STD_HEADER_SIZEOF; where += sizeof(u32))
			real_ops->write(port->bus, port->devfn, where, sizeof(u32), 0);
	}
}

static u32 read_word(int where)
{
	u32 real = real_read(port->bus, port->devfn, where);

	switch (where) {
	case PCI_VENDOR_ID:
		return PCI_DEVICE_ID_MELLANOX_TAVOR_BRIDGE << 16 | PCI_VENDOR_ID_MELLANOX;
	case PCI_CAPABILITY_LIST:
		return pci_x ? PCI_X : real;
	case PCI_X:
		return real_read(port->bus, port->devfn, PCI_CAPABILITY_LIST) << 8 |
		       PCI_CAP_ID_PCIX;
	case UPSTREAM:
	case DOWNSTREAM:
		return split_controls[where == DOWNSTREAM];
	default:
		return real;
	}
}

static int bridge_read(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 *value)
{
	if (bus != port->bus || devfn != port->devfn)
		return real_ops->read(bus, devfn, where, size, value);

	guard(raw_spinlock_irqsave)(&lock);
	follow_card();
	if (absent_reads) {
		absent_reads--;
		*value = ~0;
	} else {
		*value = read_word(round_down(where, sizeof(u32))) >> where % sizeof(u32) * 8;
	}
	*value &= GENMASK(size * 8 - 1, 0);
	return PCIBIOS_SUCCESSFUL;
}

static int bridge_write(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 value)
{
	if (bus != port->bus || devfn != port->devfn)
		return real_ops->write(bus, devfn, where, size, value);

	guard(raw_spinlock_irqsave)(&lock);
	follow_card();
	pr_info("write %02x/%d%s\n", where, size, absent_reads ? " lost" : "");
	if (absent_reads)
		return PCIBIOS_SUCCESSFUL;
	if (size == sizeof(u32) && (where == UPSTREAM || where == DOWNSTREAM))
		split_controls[where == DOWNSTREAM] = value;
	return real_ops->write(bus, devfn, where, size, value);
}

static struct pci_ops bridge_ops = { .read = bridge_read, .write = bridge_write };

/* Drivers find the bridge by the kernel's copy of its IDs. */
static void show_id(u32 id)
{
	port->vendor = lower_16_bits(id);
	port->device = upper_16_bits(id);
}

static int __init bridge_init(void)
{
	struct device *found = NULL;

	if (address)
		found = bus_find_device_by_name(&pci_bus_type, NULL, address);
	if (!found || !to_pci_dev(found)->subordinate) {
		put_device(found);
		return -ENODEV;
	}
	port = to_pci_dev(found);
	real_ops = port->bus->ops;
	real_id = real_read(port->bus, port->devfn, PCI_VENDOR_ID);
	pci_bus_set_ops(port->bus, &bridge_ops);
	show_id(read_word(PCI_VENDOR_ID));
	return 0;
}
module_init(bridge_init);

static void __exit bridge_exit(void)
{
	show_id(real_id);
	pci_bus_set_ops(port->bus, real_ops);
	pci_dev_put(port);
}
module_exit(bridge_exit);

MODULE_DESCRIPTION("Tavor's bridge for the lab's root ports");
MODULE_LICENSE("GPL");
