# SPDX-License-Identifier: GPL-2.0
# The kernel's SRP initiator on card 0 writes to and reads from a disk that ib_srpt serves on card 1.
# cards: sinai arbel arbel-compat tavor
# suite: conformance
# shellcheck source=tests/conformance/programs.sh
. /src/tests/conformance/programs.sh

MIB=4
CONFIG=/sys/kernel/config
DISK=$CONFIG/target/core/fileio_0/disk

# port_guid CARD: as ib_srpt writes it.
port_guid() {
	cut -d : -f 5- "$(sysfs_of "$1")/ports/1/gids/0"
}

# ib_srpt announces itself on card 0 too.
discover() {
	login=$(ibsrpdm -c -d "/dev/infiniband/$umad" | grep "dgid=fe80*$(port_guid 1 | tr -d :)")
}

find_disk() {
	local disks=("/sys/bus/pci/devices/$LAB_PCI0"/host*/target*/*/block/*)
	disk=/dev/${disks[0]##*/}
	[[ -b $disk ]]
}

modprobe --all ib_srp ib_srpt target_core_file sd_mod
mount -t configfs configfs "$CONFIG"
group=$CONFIG/target/srpt/$(port_guid 1)/tpgt_1
access=$group/acls/$(port_guid 0)
mkdir -p "$DISK"
echo "fd_dev_name=/tmp/disk,fd_dev_size=$((MIB << 20))" >"$DISK/control"
echo 1 >"$DISK/enable"
mkdir -p "$group/lun/lun_0" "$access/lun_0"
ln -s "$DISK" "$group/lun/lun_0/disk"
ln -s "$group/lun/lun_0" "$access/lun_0/disk"
echo 1 >"$group/enable"

for folder in "/sys/bus/pci/devices/$LAB_PCI0/infiniband_mad/"umad*; do
	[[ $(<"$folder/port") != 1 ]] || umad=${folder##*/}
done
wait_for 60 "the target to be discovered" discover
echo "$login" >"/sys/class/infiniband_srp/srp-$(name_of 0)-1/add_target"
wait_for 60 "the disk" find_disk

stream "$MIB" >/tmp/written
dd if=/tmp/written of="$disk" bs=256K oflag=direct status=none
cmp /tmp/written /tmp/disk
for size in 1M 28K; do
	dd if="$disk" bs="$size" iflag=direct status=none | cmp - /tmp/written
done
echo "$MIB MiB written to $disk and read back"

rmmod ib_srp
rm "$access/lun_0/disk" "$group/lun/lun_0/disk"
rmdir "$access/lun_0" "$access" "$group/lun/lun_0" "$group" "${group%/*}" "$CONFIG/target/srpt" \
	"$DISK" "${DISK%/*}"
rm /tmp/disk
umount "$CONFIG"
rmmod ib_srpt
