# A workload NAME is built from NAME.c, and needs only its name and its LDADD here.
WORKLOADS =
check_PROGRAMS += $(WORKLOADS)

check_LIBRARIES += tests/workloads/libworkload.a
tests_workloads_libworkload_a_SOURCES = tests/workloads/workload.h tests/workloads/workload.c
WORKLOAD_LIBS = tests/workloads/libworkload.a

# Tests know a workload's frames, faults and threads, so the user's flags (a sanitizer above all)
# must not reach it. Binding at load keeps the dynamic linker out of what is measured.
tests/workloads/%: override CFLAGS = -O2 -g -fno-optimize-sibling-calls -fno-sanitize=all
tests/workloads/%: override LDFLAGS = -Wl,-z,now

.PHONY: workloads
# In a make of its own, as `all` is: with -j, both would build the library at once.
workloads: all
	$(MAKE) $(AM_MAKEFLAGS) $(WORKLOADS) tests/switches/perftop$(EXEEXT)

WORKLOADS += tests/workloads/idler
tests_workloads_idler_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/execer
tests_workloads_execer_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/faulter
tests_workloads_faulter_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/jam
tests_workloads_jam_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/looper
tests_workloads_looper_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/outlier
tests_workloads_outlier_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/workers
tests_workloads_workers_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/askers
tests_workloads_askers_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/pool
tests_workloads_pool_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/reuser
tests_workloads_reuser_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/sleepers
tests_workloads_sleepers_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/turns
tests_workloads_turns_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/vforker
tests_workloads_vforker_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/pingpong
tests_workloads_pingpong_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/framer
tests_workloads_framer_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/contender
tests_workloads_contender_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/ledger
tests_workloads_ledger_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/spinner
tests_workloads_spinner_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/relay
tests_workloads_relay_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/napper
tests_workloads_napper_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/reasons
tests_workloads_reasons_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/crowd
tests_workloads_crowd_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/passer
tests_workloads_passer_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/stepper
tests_workloads_stepper_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/burner
tests_workloads_burner_CFLAGS = $(AM_CFLAGS) -fomit-frame-pointer
tests_workloads_burner_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/burner_fp
tests_workloads_burner_fp_SOURCES = tests/workloads/burner.c
tests_workloads_burner_fp_CFLAGS = $(AM_CFLAGS) -fno-omit-frame-pointer
tests_workloads_burner_fp_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/loader
tests_workloads_loader_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/fuse_server
tests_workloads_fuse_server_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/mapper
tests_workloads_mapper_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/buckets
tests_workloads_buckets_LDADD = $(WORKLOAD_LIBS)
WORKLOADS += tests/workloads/hoarder
tests_workloads_hoarder_LDADD = $(WORKLOAD_LIBS)
