libperftop_a_SOURCES += \
	src/symbols/elf/arch.c src/symbols/elf/arch.h \
	src/symbols/elf/debug_file.c src/symbols/elf/debug_file.h \
	src/symbols/elf/demangle.c src/symbols/elf/demangle.h \
	src/symbols/elf/disassembly.c src/symbols/elf/disassembly.h \
	src/symbols/elf/exports.c src/symbols/elf/exports.h \
	src/symbols/elf/function_name.c src/symbols/elf/function_name.h \
	src/symbols/elf/layout.c src/symbols/elf/layout.h \
	src/symbols/elf/plt.c src/symbols/elf/plt.h \
	src/symbols/elf/symbol_table.c src/symbols/elf/symbol_table.h
