EXTRA_DIST += tests/stress/keys.py tests/stress/test_stress.py

check_PROGRAMS += tests/stress/audit
tests_stress_audit_LDADD = $(PERFTOP_LIBS)

# For example: make check-stress STRESS_MINUTES=2 STRESS_SEED=7
STRESS_MINUTES = 10
STRESS_SEED = 1

# It borrows the settings, fixtures and harness of the live tests.
.PHONY: check-stress
check-stress:
	$(AM_V_at)$(srcdir)/scripts/install-packages stress
	+$(AM_V_at)$(srcdir)/scripts/test --sanitize --build-only
	$(AM_V_at)PERFTOP_BUILD=$(abs_srcdir)/build-sanitize PYTHONPATH=$(abs_srcdir)/tests/live \
		STRESS_MINUTES=$(STRESS_MINUTES) STRESS_SEED=$(STRESS_SEED) \
		/usr/bin/python3 -B -m pytest -s -c $(srcdir)/tests/live/pytest.ini -p conftest \
		$(srcdir)/tests/stress
