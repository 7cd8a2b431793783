# SPDX-License-Identifier: GPL-2.0
# Each host has a port on each switch. Hosts 0 and 1 are partners, and so are 2 and 3.
hosts:
  host0: {card: arbel}
  host1: {card: tavor}
  host2: {card: arbel-compat}
  host3: {card: arbel}
switches:
  switch0:
  switch1:
cables:
  - [host0:1, switch0:1]
  - [host0:2, switch1:1]
  - [host1:1, switch1:2]
  - [host1:2, switch0:2]
  - [host2:1, switch0:3]
  - [host2:2, switch1:3]
  - [host3:1, switch1:4]
  - [host3:2, switch0:4]
  - [switch0:7, switch1:7]
  - [switch0:8, switch1:8]
