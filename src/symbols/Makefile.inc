libperftop_a_SOURCES += \
	src/symbols/areas.c src/symbols/areas.h \
	src/symbols/code_site.c src/symbols/code_site.h \
	src/symbols/internal.h \
	src/symbols/module.c src/symbols/module.h \
	src/symbols/module_cache.c src/symbols/module_cache.h \
	src/symbols/module_rules.c \
	src/symbols/perf_map.c src/symbols/perf_map.h \
	src/symbols/return_slots.h \
	src/symbols/space.c src/symbols/space.h \
	src/symbols/symbols.c src/symbols/symbols.h \
	src/symbols/text_copy.c src/symbols/text_copy.h \
	src/symbols/trace.c src/symbols/trace.h \
	src/symbols/unwinder.c \
	src/symbols/walked_stack.c src/symbols/walked_stack.h \
	src/symbols/workers.c src/symbols/workers.h
