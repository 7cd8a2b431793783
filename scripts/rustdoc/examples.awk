# SPDX-License-Identifier: GPL-2.0
#
# Makes a crate of the examples in the doc comments of Rust files. Each becomes a
# module, named after the file and the line at which it starts.

BEGIN { print "#![allow(dead_code, missing_docs)]" }

!sub(/^ *\/\/[\/!] ?/, "") { next }

/^```/ {
	name = FILENAME "_" FNR
	sub(/.*\/rdma\//, "", name)
	gsub(/[^a-z0-9]/, "_", name)
	inside = !inside
	examples += inside
	print inside ? "mod " name " {" : "}"
	next
}

# rustdoc hides a line that starts with a hash and a space.
inside {
	sub(/^#( |$)/, "")
	print
}

END { exit !examples }
