BPF_PARTS = bpf/bperf.h bpf/capture.h bpf/cgroups.h bpf/exits.h bpf/io_limits.h \
	bpf/kernel.h bpf/launch.h \
	bpf/limit_evidence.h bpf/limit_types.h bpf/limits.h bpf/maps.h bpf/operands.h \
	bpf/page_cache.h bpf/paths.h bpf/shared.h bpf/socket_evidence.h bpf/socket_peers.h \
	bpf/socket_types.h bpf/socket_waits.h bpf/sockets.h bpf/switches.h bpf/syscalls.h \
	bpf/threads.h bpf/throttle.h bpf/waited_files.h
EXTRA_DIST += bpf/perftop.bpf.c $(BPF_PARTS)
CLEANFILES += bpf/perftop.debug.o bpf/perftop.bpf.o bpf/perftop.skel.h

# The host's CFLAGS mean nothing to this target. <linux/types.h> needs the multiarch asm/.
BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall -Wextra $(WERROR) \
	-D__TARGET_ARCH_$(BPF_ARCH) -fdebug-prefix-map=$(abs_srcdir)=. $(LIBBPF_CFLAGS) \
	-idirafter /usr/include/$(MULTIARCH)

# Linking drops the DWARF, and keeps the BTF that CO-RE needs.
bpf/%.skel.h: bpf/%.bpf.c $(BPF_PARTS)
	@$(MKDIR_P) bpf
	$(AM_V_GEN)$(CLANG) $(BPF_CFLAGS) -c $(srcdir)/bpf/$*.bpf.c -o bpf/$*.debug.o
	$(AM_V_at)$(BPFTOOL) gen object bpf/$*.bpf.o bpf/$*.debug.o
	$(AM_V_at)$(BPFTOOL) gen skeleton bpf/$*.bpf.o name $*_bpf > $@.new
	$(AM_V_at)mv $@.new $@

EXTRA_DIST += bpf/regions.bpf.c bpf/regions.h bpf/site.h
CLEANFILES += bpf/regions.debug.o bpf/regions.bpf.o bpf/regions.skel.h
bpf/regions.skel.h: bpf/regions.h bpf/site.h
EXTRA_DIST += bpf/sampling.bpf.c bpf/sampling.h
CLEANFILES += bpf/sampling.debug.o bpf/sampling.bpf.o bpf/sampling.skel.h
bpf/sampling.skel.h: bpf/sampling.h

skeletons: $(patsubst $(srcdir)/%.bpf.c,%.skel.h,$(wildcard $(srcdir)/bpf/*.bpf.c))
