libperftop_a_SOURCES += \
	src/present/amount.c src/present/amount.h \
	src/present/annotation_words.c src/present/annotation_words.h \
	src/present/cause_words.c src/present/cause_words.h \
	src/present/columns.c src/present/columns.h \
	src/present/explain.c src/present/explain.h \
	src/present/frame_roles.c src/present/frame_roles.h \
	src/present/headline.c src/present/headline.h \
	src/present/hot_figures.h \
	src/present/phrase.c src/present/phrase.h \
	src/present/reason_help.c src/present/reason_help.h \
	src/present/region_table.c src/present/region_table.h \
	src/present/row_groups.c \
	src/present/row_order.c src/present/row_order.h \
	src/present/rows.c src/present/rows.h \
	src/present/stack_line.c src/present/stack_line.h \
	src/present/stack_places.c src/present/stack_places.h \
	src/present/stall_words.c src/present/stall_words.h \
	src/present/step_words.c src/present/step_words.h \
	src/present/summary.c src/present/summary.h \
	src/present/wait_sums.c src/present/wait_sums.h
