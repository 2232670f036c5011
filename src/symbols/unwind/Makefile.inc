libperftop_a_SOURCES += \
	src/symbols/unwind/cfi.c src/symbols/unwind/cfi.h \
	src/symbols/unwind/cfi_program.c src/symbols/unwind/cfi_program.h \
	src/symbols/unwind/eh_frame.c src/symbols/unwind/eh_frame.h \
	src/symbols/unwind/go_table.c src/symbols/unwind/go_table.h \
	src/symbols/unwind/rule.c src/symbols/unwind/rule.h
