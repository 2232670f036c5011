# One non-recursive build. Each directory lists its own files in a Makefile.inc.

# -iquote, so that our bpf/ cannot shadow libbpf's <bpf/...>.
AM_CPPFLAGS = -D_GNU_SOURCE -iquote $(builddir) -iquote $(srcdir)/src -iquote $(srcdir) \
	$(LIBBPF_CFLAGS) $(LIBELF_CFLAGS) $(LIBUNWIND_CFLAGS) $(NCURSES_CFLAGS) $(ZLIB_CFLAGS) \
	$(ZSTD_CFLAGS) $(LZMA_CFLAGS) $(CAPSTONE_CFLAGS)
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wstrict-prototypes \
	-Wmissing-prototypes $(WERROR)
AM_CFLAGS = -std=gnu11 -pthread $(WARNINGS)
# The default, cru, makes ar warn at every build.
ARFLAGS = cr

# Everything but main(), so that the tests link what the program links.
noinst_LIBRARIES = libperftop.a
libperftop_a_SOURCES =
PERFTOP_LIBS = libperftop.a $(LIBBPF_LIBS) $(LIBELF_LIBS) $(LIBUNWIND_LIBS) $(NCURSES_LIBS) \
	$(ZLIB_LIBS) $(ZSTD_LIBS) $(LZMA_LIBS) $(LIBIBERTY_LIBS) $(CAPSTONE_LIBS) -lm

bin_PROGRAMS =
check_PROGRAMS =
check_LIBRARIES =
check_DATA =
TESTS =
CLEANFILES =
EXTRA_DIST = README.md COPYING contrib docs scripts

include bpf/Makefile.inc
include src/base/Makefile.inc
include src/model/Makefile.inc
include src/perf/Makefile.inc
include src/symbols/Makefile.inc
include src/collect/Makefile.inc
include src/live/Makefile.inc
include src/snapshot/Makefile.inc
include src/report/Makefile.inc
include src/cmd/Makefile.inc
include ui/Makefile.inc
if TESTS_ENABLED
include tests/Makefile.inc
endif
