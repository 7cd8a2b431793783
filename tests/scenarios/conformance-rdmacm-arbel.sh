# SPDX-License-Identifier: GPL-2.0
# conformance-rdmacm on the cards for which "make test" has no time.
# cards: arbel arbel-compat
# suite: conformance
# shellcheck source=tests/scenarios/conformance-rdmacm.sh
. /src/tests/scenarios/conformance-rdmacm.sh
