# SPDX-License-Identifier: GPL-2.0
# The fabric of `make cluster`: each driver on each family of cards, and two switches.
hosts:
  host0: {card: sinai, driver: rs}
  host1: {card: tavor, driver: rs}
  host2: {card: sinai, driver: c}
  host3: {card: tavor, driver: c}
switches:
  switch0: {ports: 8}
  switch1: {ports: 8}
cables:
  - [host0:1, switch0:1]
  - [host1:1, switch0:2]
  - [host2:1, switch1:1]
  - [host3:1, switch1:2]
  - [switch0:8, switch1:8]
