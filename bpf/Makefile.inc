BPF_PARTS = \
	bpf/base/cgroups.h \
	bpf/base/kernel.h \
	bpf/base/maps.h \
	bpf/base/other_task.h \
	bpf/base/paths.h \
	bpf/bperf.h \
	bpf/capture.h bpf/choice.h \
	bpf/contract/endpoints.h \
	bpf/contract/far_stack.h \
	bpf/contract/limit_evidence.h \
	bpf/contract/python.h \
	bpf/contract/regions.h bpf/contract/routines.h \
	bpf/contract/reversed_path.h \
	bpf/contract/sampling.h \
	bpf/contract/shared.h \
	bpf/contract/site.h \
	bpf/contract/socket_evidence.h \
	bpf/evidence/awaited.h \
	bpf/evidence/endpoint_ids.h \
	bpf/evidence/far_stack.h \
	bpf/evidence/io_limits.h \
	bpf/evidence/limit_types.h \
	bpf/evidence/limits.h \
	bpf/evidence/operands.h \
	bpf/evidence/page_cache.h \
	bpf/evidence/poll_table.h \
	bpf/evidence/python.h \
	bpf/evidence/socket_peers.h \
	bpf/evidence/socket_types.h \
	bpf/evidence/socket_waits.h \
	bpf/evidence/sockets.h \
	bpf/evidence/syscalls.h \
	bpf/evidence/waited_files.h \
	bpf/exits.h \
	bpf/launch.h \
	bpf/switches.h \
	bpf/threads.h \
	bpf/throttle.h
BPF_OBJECTS = bpf/census bpf/census_raw bpf/perftop bpf/perftop_raw bpf/regions bpf/sampling
EXTRA_DIST += bpf/census.bpf.c bpf/perftop.bpf.c bpf/regions.bpf.c bpf/sampling.bpf.c $(BPF_PARTS)
CLEANFILES += $(BPF_OBJECTS:=.debug.o) $(BPF_OBJECTS:=.bpf.o) $(BPF_OBJECTS:=.skel.h)

# The host's CFLAGS mean nothing to this target.
BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall -Wextra $(WERROR) \
	-iquote $(srcdir) -D__TARGET_ARCH_$(BPF_ARCH) -fdebug-prefix-map=$(abs_srcdir)=. \
	$(LIBBPF_CFLAGS) $(BPF_INCLUDES)

# Linking drops the DWARF, and keeps the BTF that CO-RE needs.
MAKE_SKELETON = $(MKDIR_P) bpf && \
	$(CLANG) $(BPF_CFLAGS) $(2) -c $< -o bpf/$(1).debug.o && \
	$(BPFTOOL) gen object bpf/$(1).bpf.o bpf/$(1).debug.o && \
	$(BPFTOOL) gen skeleton bpf/$(1).bpf.o name $(1)_bpf > $@.new && mv $@.new $@

bpf/%_raw.skel.h: bpf/%.bpf.c $(BPF_PARTS)
	$(AM_V_GEN)$(call MAKE_SKELETON,$*_raw,-DRAW_HOOKS)

bpf/%.skel.h: bpf/%.bpf.c $(BPF_PARTS)
	$(AM_V_GEN)$(call MAKE_SKELETON,$*)

skeletons: $(BPF_OBJECTS:=.skel.h)
