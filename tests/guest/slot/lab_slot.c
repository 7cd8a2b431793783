// SPDX-License-Identifier: GPL-2.0
/*
 * Makes a root port report that its card has been pulled out or plugged in.  QEMU knows only of
 * removals that the guest has agreed to, so this changes what is read from the port's status
 * registers.  Write the port's address to the parameter "pull" or "plug".
 */

#include <linux/module.h>
#include <linux/pci.h>

struct slot {
	/* Where the port's PCI Express capability is.  Zero until the slot is first used. */
	u8 capability;
	bool empty;
	bool changed;
};

static struct slot slots[256];
static struct pci_ops *real_ops;

static bool is_register(const struct slot *slot, int where, int size, int offset)
{
	return slot->capability && where == slot->capability + offset && size == sizeof(u16);
}

static int slot_read(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 *value)
{
	int error = real_ops->read(bus, devfn, where, size, value);
	const struct slot *slot = &slots[devfn];

	if (error || !pci_is_root_bus(bus))
		return error;
	if (is_register(slot, where, size, PCI_EXP_SLTSTA)) {
		if (READ_ONCE(slot->empty))
			*value &= ~PCI_EXP_SLTSTA_PDS;
		if (READ_ONCE(slot->changed))
			*value |= PCI_EXP_SLTSTA_PDC;
	}
	if (is_register(slot, where, size, PCI_EXP_LNKSTA) && READ_ONCE(slot->empty))
		*value &= ~PCI_EXP_LNKSTA_DLLLA;
	return 0;
}

static int slot_write(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 value)
{
	struct slot *slot = &slots[devfn];

	if (pci_is_root_bus(bus) && is_register(slot, where, size, PCI_EXP_SLTSTA) &&
	    value & PCI_EXP_SLTSTA_PDC)
		WRITE_ONCE(slot->changed, false);
	return real_ops->write(bus, devfn, where, size, value);
}

static struct pci_ops slot_ops = { .read = slot_read, .write = slot_write };

static int change_slot(const char *address, bool empty)
{
	unsigned int device, function;
	struct pci_dev *port;
	struct slot *slot;

	if (sscanf(address, "0000:00:%x.%x", &device, &function) != 2)
		return -EINVAL;
	port = pci_get_domain_bus_and_slot(0, 0, PCI_DEVFN(device, function));
	if (!port || !port->is_hotplug_bridge) {
		pci_dev_put(port);
		return -ENODEV;
	}
	if (!real_ops) {
		real_ops = port->bus->ops;
		pci_bus_set_ops(port->bus, &slot_ops);
	}
	slot = &slots[port->devfn];
	slot->capability = pci_pcie_cap(port);
	WRITE_ONCE(slot->empty, empty);
	WRITE_ONCE(slot->changed, true);
	/* A command that changes nothing still ends with the slot's interrupt. */
	pcie_capability_set_word(port, PCI_EXP_SLTCTL, 0);
	pci_dev_put(port);
	return 0;
}

static int pull(const char *address, const struct kernel_param *unused)
{
	return change_slot(address, true);
}
module_param_call(pull, pull, NULL, NULL, 0200);

static int plug(const char *address, const struct kernel_param *unused)
{
	return change_slot(address, false);
}
module_param_call(plug, plug, NULL, NULL, 0200);

MODULE_DESCRIPTION("Surprise removal for the lab's root ports");
MODULE_LICENSE("GPL");
