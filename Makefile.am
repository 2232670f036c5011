# One non-recursive build. Each directory lists its own files in a Makefile.inc.

# -iquote, so that our bpf/ cannot shadow libbpf's <bpf/...>.
AM_CPPFLAGS = -D_GNU_SOURCE -iquote $(builddir) -iquote $(srcdir)/src -iquote $(srcdir) \
	$(LIBBPF_CFLAGS) $(LIBDW_CFLAGS) $(LIBELF_CFLAGS) $(LIBUNWIND_CFLAGS) $(NCURSES_CFLAGS) $(ZLIB_CFLAGS) \
	$(ZSTD_CFLAGS) $(LZMA_CFLAGS) $(CAPSTONE_CFLAGS)
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wstrict-prototypes \
	-Wmissing-prototypes $(WERROR)
AM_CFLAGS = -std=gnu11 -pthread $(WARNINGS)
# The default, cru, makes ar warn at every build.
ARFLAGS = cr

# Everything but main(), so that the tests link what the program links.
noinst_LIBRARIES = libperftop.a
libperftop_a_SOURCES =
PERFTOP_LIBS = libperftop.a $(LIBBPF_LIBS) $(LIBDW_LIBS) $(LIBELF_LIBS) $(LIBUNWIND_LIBS) \
	$(NCURSES_LIBS) $(ZLIB_LIBS) $(ZSTD_LIBS) $(LZMA_LIBS) $(LIBIBERTY_LIBS) -lm

bin_PROGRAMS =
check_PROGRAMS =
check_LIBRARIES =
check_DATA =
TESTS =
CLEANFILES =
EXTRA_DIST = README.md COPYING contrib debian docs scripts tests/live \
	.ci .clang-format .clang-tidy .flake8 .gitignore

include bpf/Makefile.inc
include src/analysis/Makefile.inc
include src/analysis/totals/Makefile.inc
include src/base/Makefile.inc
include src/cmd/Makefile.inc
include src/collect/Makefile.inc
include src/debuginfo/Makefile.inc
include src/doctor/Makefile.inc
include src/live/Makefile.inc
include src/live/chains/Makefile.inc
include src/live/machine/Makefile.inc
include src/live/maps/Makefile.inc
include src/live/polled/Makefile.inc
include src/live/sampling/Makefile.inc
include src/live/stacks/Makefile.inc
include src/live/threads/Makefile.inc
include src/model/Makefile.inc
include src/options/Makefile.inc
include src/perf/Makefile.inc
include src/present/Makefile.inc
include src/process/Makefile.inc
include src/regions/Makefile.inc
include src/report/Makefile.inc
include src/report/profiles/Makefile.inc
include src/report/stat/Makefile.inc
include src/report/syntax/Makefile.inc
include src/run/Makefile.inc
include src/runtimes/Makefile.inc
include src/runtimes/readers/Makefile.inc
include src/snapshot/Makefile.inc
include src/snapshot/codec/Makefile.inc
include src/symbols/Makefile.inc
include src/symbols/elf/Makefile.inc
include src/symbols/files/Makefile.inc
include src/symbols/kernel/Makefile.inc
include src/symbols/unwind/Makefile.inc
include src/verdicts/Makefile.inc
include ui/app/Makefile.inc
include ui/term/Makefile.inc
include ui/views/Makefile.inc
include ui/views/time/Makefile.inc
if TESTS_ENABLED
include tests/Makefile.inc
endif

# What only a static binary links: stand-ins for files that its machine may lack.
if STATIC_BINARY
perftop_SOURCES += src/cmd/static_locale.c src/cmd/static_passwd.c
nodist_perftop_SOURCES = ui/term/terminfo.c
# A warning here means a function that would load a library at run time.
perftop_LDFLAGS = -static -Wl,--fatal-warnings \
	-Wl,--wrap=setlocale,--wrap=getpwnam_r,--wrap=getpwuid_r,--wrap=getpwuid
PERFTOP_LIBS += $(CAPSTONE_LIBS) -lpfm
endif

BUILT_IN_TERMINALS = dumb linux screen screen-256color tmux tmux-256color vt100 xterm xterm-256color
EXTRA_DIST += ui/term/make-terminfo
CLEANFILES += ui/term/terminfo.c

ui/term/terminfo.c: ui/term/make-terminfo Makefile
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)INFOCMP=$(INFOCMP) $< $(BUILT_IN_TERMINALS) >$@.new && mv $@.new $@

man1_MANS = man/perftop.1
EXTRA_DIST += man/perftop.1.in completion/perftop
CLEANFILES += man/perftop.1 $(examples_DATA)

man/perftop.1: man/perftop.1.in Makefile
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)sed -e 's|[@]docdir@|$(docdir)|g' -e 's|[@]VERSION@|$(VERSION)|' $< >$@

completiondir = $(datadir)/bash-completion/completions
completion_DATA = completion/perftop

# Laid out as in the source, so that the pages' links to each other hold.
doc_DATA = README.md
pagesdir = $(docdir)/docs
pages_DATA = $(wildcard $(srcdir)/docs/*.md) docs/screen.svg
examplesdir = $(docdir)/contrib
examples_DATA = contrib/installed/perftop-metrics.service contrib/installed/perftop-recorder.service

contrib/installed/%: contrib/% Makefile
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)sed 's|/usr/local/bin/|$(bindir)/|' $< >$@

uninstall-hook:
	rmdir "$(DESTDIR)$(pagesdir)" "$(DESTDIR)$(examplesdir)" "$(DESTDIR)$(docdir)" 2>/dev/null || :

dist-hook:
if TESTS_ENABLED
	@$(MAKE) $(AM_MAKEFLAGS) check-dist-list
else
	@echo "the tarball would lack the tests; configure without --disable-tests" >&2; exit 1
endif
	find $(distdir) -depth \( -name __pycache__ -o -name '*~' \) \
		-exec chmod -R u+w {} \; -exec rm -rf {} \;
