EXTRA_DIST += tests/consumers/browser.py tests/consumers/test_consumers.py

# It borrows the settings, fixtures and harness of the live tests.
.PHONY: check-consumers
check-consumers: all workloads
	$(AM_V_at)$(srcdir)/scripts/install-packages consumers
	$(AM_V_at)PERFTOP_BUILD=$(abs_builddir) PYTHONPATH=$(abs_srcdir)/tests/live \
		/usr/bin/python3 -B -m pytest -c $(srcdir)/tests/live/pytest.ini -p conftest \
		$(srcdir)/tests/consumers
