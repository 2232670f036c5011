# `make fuzz` runs each libFuzzer target briefly, from a fixed seed, under ASan and UBSan.
#
# To add one, write tests/fuzz/NAME.c, put its seeds in tests/fuzz/seeds/NAME/, and list it here.
# It may call anything in the directories of FUZZED_DIRS.
FUZZ_TARGETS = cfi demangle elf go_table kallsyms kernel_modules maps perf_map record runtimes \
	snapshot
FUZZED_DIRS = src/analysis src/base src/model src/perf src/present src/runtimes src/snapshot \
	src/symbols

FUZZ_RUNS = 5000
FUZZ_FLAGS = -std=gnu11 -pthread -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZED_FILES = $(filter $(FUZZED_DIRS:%=%/%),$(libperftop_a_SOURCES))
FUZZED_OBJECTS = $(patsubst %.c,fuzz/%.o,$(filter %.c,$(FUZZED_FILES)))
EXTRA_DIST += tests/fuzz

fuzz/%.o: %.c $(filter %.h,$(FUZZED_FILES))
	@$(MKDIR_P) $(@D)
	$(AM_V_CC)$(CLANG) $(AM_CPPFLAGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -c -o $@ $<

fuzz/libfuzzed.a: $(FUZZED_OBJECTS)
	$(AM_V_AR)rm -f $@ && $(AR) crs $@ $^

fuzz/bin/%: fuzz/tests/fuzz/%.o fuzz/libfuzzed.a
	@$(MKDIR_P) $(@D)
	$(AM_V_CCLD)$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $(filter %.o,$^) fuzz/libfuzzed.a \
		$(filter-out libperftop.a,$(PERFTOP_LIBS))

fuzz/bin/snapshot: $(patsubst %,fuzz/tests/unit/%.o,unit fake fake_world snapshot/recording)

# Seeds that are built, and so are for this machine: with and without a search table, and stripped.
fuzz/seeds/elf: tests/unit/symbols/subjects/library.c
	@$(MKDIR_P) $@
	$(AM_V_GEN)$(CC) -O2 -shared -fPIC -Wl,-z,noseparate-code -o $@/plain $< && \
	$(CC) -O2 -shared -fPIC -Wl,-z,noseparate-code,--no-eh-frame-hdr -o $@/headerless $< && \
	xz <$@/plain >$@.xz && \
	objcopy -S --add-section .gnu_debugdata=$@.xz --add-gnu-debuglink=$@/plain $@/plain $@/stripped
fuzz-elf: fuzz/seeds/elf

fuzz/service-go: tests/live/subjects/service.go
	$(AM_V_GEN)GOCACHE=$(abs_builddir)/fuzz/go-cache GOPROXY=off CGO_ENABLED=0 go build -o $@ $<
fuzz-runtimes: fuzz/service-go
fuzz-runtimes: export SUBJECTS = $(abs_srcdir)/tests/live/subjects
# Each run reads a whole process.
fuzz-runtimes: FUZZ_RUNS = 500

# An input that fails is saved as fuzz/NAME-crash-HASH; fuzz/bin/NAME runs it again.
$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: fuzz/bin/%
	@rm -rf fuzz/corpus/$* && $(MKDIR_P) fuzz/corpus/$* fuzz/seeds/$*
	@$< -seed=1 -runs=$(FUZZ_RUNS) -timeout=10 -artifact_prefix=fuzz/$*- fuzz/corpus/$* \
		fuzz/seeds/$* $(wildcard $(srcdir)/tests/fuzz/seeds/$*) >fuzz/$*.log 2>&1 || \
		{ tail -n 60 fuzz/$*.log; exit 1; }
	@echo "PASS: fuzz $*"

fuzz: $(FUZZ_TARGETS:%=fuzz-%)
.PHONY: fuzz $(FUZZ_TARGETS:%=fuzz-%)
.PRECIOUS: fuzz/%.o
