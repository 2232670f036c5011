libperftop_a_SOURCES += \
	src/present/columns.c src/present/columns.h \
	src/present/region_table.c src/present/region_table.h \
	src/present/row_groups.c \
	src/present/row_order.c \
	src/present/rows.c src/present/rows.h \
	src/present/stack_line.c src/present/stack_line.h \
	src/present/summary.c src/present/summary.h \
	src/present/units.c src/present/units.h \
	src/present/wait_sums.c src/present/wait_sums.h \
	src/present/wording.c src/present/wording.h
