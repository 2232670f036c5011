libperftop_a_SOURCES += \
	src/symbols/kernel/bpf_syscall.h \
	src/symbols/kernel/dynamic_code.c src/symbols/kernel/dynamic_code.h \
	src/symbols/kernel/extents.c src/symbols/kernel/extents.h \
	src/symbols/kernel/kallsyms.c src/symbols/kernel/kallsyms.h \
	src/symbols/kernel/memory.c src/symbols/kernel/memory.h \
	src/symbols/kernel/patched_text.c src/symbols/kernel/patched_text.h
