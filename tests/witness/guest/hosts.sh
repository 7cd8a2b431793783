# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The guests' part of witness-hosts. The arguments are a function and its own. Each runs on both
# hosts at once. Card 0 means the host's own.
# shellcheck source=tests/witness/guest/lib.sh
. /src/tests/witness/guest/lib.sh

OWN=192.0.2.$((LAB_HOST + 1))
PEER=192.0.2.$((2 - LAB_HOST))

# exchange NAME TEXT: prints the other host's text in return for this one's.
exchange() {
	echo "$2" >"/shared/$1-$LAB_HOST"
	meet "$1"
	cat "/shared/$1-$((1 - LAB_HOST))"
}

# ipoib NAME: pings, and 4 MiB of each host's own noise by TCP to the other.
ipoib() {
	local listener sent
	socat -b 262144 -u TCP-LISTEN:5001,reuseaddr - | md5sum >/tmp/received &
	listener=$!
	wait_for 30 "a listener" is_listening 0 5001
	sent=$(exchange "sum-$1" "$(stream 4 | md5sum)")
	expect_ping 0 "$PEER"
	expect_ping 0 -s 8000 -p c33c "$PEER"
	# A stream may fill the receive queue, and only TCP would send again.
	meet "pinged-$1"
	stream 4 | socat -b 262144 -u - "TCP:$PEER:5001"
	wait "$listener"
	expect "the checksum of what came" "$(</tmp/received)" "$sent"
	expect_match "the counters" "$(nstat -asz TcpInCsumErrors)" '^TcpInCsumErrors +0 '
}

# pingpong SERVICE OPTION...
pingpong() {
	local command=("ibv_$1_pingpong" --chk --events --iters 40 --rx-depth 16 "${@:2}") role=client
	truncate --size=0 /tmp/server /tmp/client
	if ((LAB_HOST == 1)); then
		role=server
		serve "${command[@]}"
		await_server has_tcp_listener 18515
		meet "$1"
		join_server
	else
		meet "$1"
		client "${command[@]}" "$PEER"
	fi
	expect_output "$role" '^40 iters in '
	expect_no_output 'invalid data'
}

pingpongs() {
	pingpong rc --size 20000 --mtu 2048
	pingpong uc --size 9000 --mtu 256
	pingpong ud --size 2048 --gid-idx 0
}

# rpings NAME: each host reads the other's text by RDMA and writes it back, and the other compares.
rpings() {
	serve rping -s -a "$OWN" -V -C 10 -S 5000
	await_server has_rdma_listener
	meet "rping-$1"
	client rping -c -a "$PEER" -V -v -C 10 -S 5000
	join_server
	expect "the pings that came back" "$(grep -c '^ping data: rdma-ping-' /tmp/client)" 10
	expect_no_output mismatch
}

"$@"
