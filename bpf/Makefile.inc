BPF_PARTS = bpf/bperf.h bpf/capture.h bpf/cgroups.h bpf/kernel.h bpf/maps.h bpf/shared.h \
	bpf/launch.h bpf/operands.h bpf/paths.h bpf/switches.h bpf/threads.h bpf/throttle.h
EXTRA_DIST += bpf/perftop.bpf.c $(BPF_PARTS)
CLEANFILES += bpf/perftop.debug.o bpf/perftop.bpf.o bpf/perftop.skel.h

# The host's CFLAGS mean nothing to this target. <linux/types.h> needs the multiarch asm/.
BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -Wall -Wextra $(WERROR) \
	-D__TARGET_ARCH_$(BPF_ARCH) -fdebug-prefix-map=$(abs_srcdir)=. $(LIBBPF_CFLAGS) \
	-idirafter /usr/include/$(MULTIARCH)

# Linking drops the DWARF, and keeps the BTF that CO-RE needs.
bpf/perftop.skel.h: bpf/perftop.bpf.c $(BPF_PARTS)
	@$(MKDIR_P) bpf
	$(AM_V_GEN)$(CLANG) $(BPF_CFLAGS) -c $(srcdir)/bpf/perftop.bpf.c -o bpf/perftop.debug.o
	$(AM_V_at)$(BPFTOOL) gen object bpf/perftop.bpf.o bpf/perftop.debug.o
	$(AM_V_at)$(BPFTOOL) gen skeleton bpf/perftop.bpf.o name perftop_bpf > $@.new
	$(AM_V_at)mv $@.new $@
