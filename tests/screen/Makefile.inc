tests_libsupport_a_SOURCES += tests/screen/screen.c tests/screen/screen.h
tests_libsupport_a_SOURCES += tests/screen/shop.c tests/screen/shop.h

UNIT_TESTS += tests/screen/test_views
tests_screen_test_views_SOURCES = tests/screen/test_views.c
UNIT_TESTS += tests/screen/test_flame
tests_screen_test_flame_SOURCES = tests/screen/test_flame.c
UNIT_TESTS += tests/screen/test_limits
tests_screen_test_limits_SOURCES = tests/screen/test_limits.c
UNIT_TESTS += tests/screen/test_playhead
tests_screen_test_playhead_SOURCES = tests/screen/test_playhead.c
UNIT_TESTS += tests/screen/test_terminal
tests_screen_test_terminal_SOURCES = tests/screen/test_terminal.c
UNIT_TESTS += tests/screen/test_why
tests_screen_test_why_SOURCES = tests/screen/test_why.c
UNIT_TESTS += tests/screen/test_kills
tests_screen_test_kills_SOURCES = tests/screen/test_kills.c
