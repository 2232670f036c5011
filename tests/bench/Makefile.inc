EXTRA_DIST += tests/bench/bench.py tests/bench/hooks.py tests/bench/programs.py
EXTRA_DIST += tests/bench/hooks_shown.py tests/bench/runtime_cost.py tests/bench/switch_cost.py

EXTRA_DIST += tests/bench/monitor_cost.py tests/bench/redis_cost.py tests/bench/stack_cost.py
check_PROGRAMS += tests/bench/stack_bench
tests_bench_stack_bench_LDADD = $(PERFTOP_LIBS)

EXTRA_DIST += tests/bench/cause_cost.py tests/bench/mapping_cost.py tests/bench/snapshot_cost.py

# For example: make bench BENCH_FLAGS='--rounds 3 switch-plain'
.PHONY: bench
bench: workloads
	$(MAKE) $(AM_MAKEFLAGS) tests/bench/stack_bench tests/bench/snapshot_bench
	$(AM_V_at)$(srcdir)/scripts/install-packages bench
	$(AM_V_at)PERFTOP_BUILD=. /usr/bin/python3 -B $(srcdir)/tests/bench/bench.py $(BENCH_FLAGS)

EXTRA_DIST += tests/bench/soak.py
.PHONY: soak
soak: all-am
	$(AM_V_at)PERFTOP_BUILD=. /usr/bin/python3 -B $(srcdir)/tests/bench/soak.py $(SOAK_FLAGS)
