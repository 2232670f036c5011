# The tests of language runtimes on every version that perftop reads. It needs root and micromamba.
RUNTIMES_FOLDER = $(HOME)/.cache/perftop/runtimes

.PHONY: check-runtimes
check-runtimes: all workloads
	$(AM_V_at)$(srcdir)/scripts/install-packages test
	$(AM_V_at)$(srcdir)/scripts/install-runtimes $(RUNTIMES_FOLDER)
	$(AM_V_at)PERFTOP_BUILD=$(abs_builddir) PERFTOP_RUNTIMES=$(RUNTIMES_FOLDER) \
		/usr/bin/python3 -B -m pytest -rfEsP $(addprefix $(srcdir)/tests/live/, \
		test_python.py test_java.py test_go_node.py)
