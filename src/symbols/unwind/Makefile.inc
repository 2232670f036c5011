libperftop_a_SOURCES += \
	src/symbols/unwind/cfi.c src/symbols/unwind/cfi.h \
	src/symbols/unwind/cfi_entry.c src/symbols/unwind/cfi_entry.h \
	src/symbols/unwind/cfi_program.c src/symbols/unwind/cfi_program.h \
	src/symbols/unwind/effects.c src/symbols/unwind/effects.h \
	src/symbols/unwind/eh_frame.c src/symbols/unwind/eh_frame.h \
	src/symbols/unwind/go_table.c src/symbols/unwind/go_table.h \
	src/symbols/unwind/inference.c src/symbols/unwind/inference.h \
	src/symbols/unwind/rule.c src/symbols/unwind/rule.h
