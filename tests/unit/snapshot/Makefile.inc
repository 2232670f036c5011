tests_libsupport_a_SOURCES += tests/unit/fake.h tests/unit/fake.c
tests_libsupport_a_SOURCES += tests/unit/fake_dump.h tests/unit/fake_dump.c
tests_libsupport_a_SOURCES += tests/unit/fake_world.h tests/unit/fake_world.c
tests_libsupport_a_SOURCES += tests/unit/fake_incidents.h tests/unit/fake_incidents.c

check_PROGRAMS += tests/bench/snapshot_bench

tests_libsupport_a_SOURCES += tests/unit/snapshot/recording.h tests/unit/snapshot/recording.c
SNAPSHOT_TEST_CPPFLAGS = $(AM_CPPFLAGS) -DFIXTURES='"$(abs_srcdir)/tests/fixtures"'
EXTRA_DIST += tests/fixtures

UNIT_TESTS += tests/unit/snapshot/test_damage
tests_unit_snapshot_test_damage_SOURCES = tests/unit/snapshot/test_damage.c
tests_unit_snapshot_test_damage_CPPFLAGS = $(SNAPSHOT_TEST_CPPFLAGS)
UNIT_TESTS += tests/unit/snapshot/test_replay
tests_unit_snapshot_test_replay_SOURCES = tests/unit/snapshot/test_replay.c
tests_unit_snapshot_test_replay_CPPFLAGS = $(SNAPSHOT_TEST_CPPFLAGS)
UNIT_TESTS += tests/unit/snapshot/test_churn
tests_unit_snapshot_test_churn_SOURCES = tests/unit/snapshot/test_churn.c
UNIT_TESTS += tests/unit/snapshot/test_details
tests_unit_snapshot_test_details_SOURCES = tests/unit/snapshot/test_details.c
UNIT_TESTS += tests/unit/snapshot/test_links
tests_unit_snapshot_test_links_SOURCES = tests/unit/snapshot/test_links.c
