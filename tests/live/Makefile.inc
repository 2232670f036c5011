# The cases that scripts/test leaves out. It needs root.
.PHONY: check-matrix
check-matrix: all workloads
	$(AM_V_at)$(srcdir)/scripts/install-packages test
	$(AM_V_at)PERFTOP_BUILD=$(abs_builddir) /usr/bin/python3 -B -m pytest \
		$(srcdir)/tests/live -m variant $(PYTEST_FLAGS)
