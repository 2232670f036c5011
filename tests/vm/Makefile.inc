EXTRA_DIST += tests/vm/run tests/vm/init tests/vm/debian.py tests/vm/guests.py tests/vm/qemu.py
EXTRA_DIST += tests/vm/features.py tests/vm/small-kernel.config

# For example: make check-vm GUESTS=6.12-amd64 PYTEST_FLAGS='-k split'
GUESTS = all

.PHONY: check-vm
check-vm: all workloads
	$(srcdir)/tests/vm/run --build . --features $(GUESTS:%=--guest %) $(PYTEST_FLAGS)
