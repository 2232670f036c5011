libperftop_a_SOURCES += \
	src/live/stacks/annotation_builder.c src/live/stacks/annotation_builder.h \
	src/live/stacks/budget.c src/live/stacks/budget.h \
	src/live/stacks/census_keeper.c src/live/stacks/census_keeper.h \
	src/live/stacks/command_lines.c src/live/stacks/command_lines.h \
	src/live/stacks/goroutine_counter.c src/live/stacks/goroutine_counter.h \
	src/live/stacks/ip_histogram.c src/live/stacks/ip_histogram.h \
	src/live/stacks/kernel_stacks.c src/live/stacks/kernel_stacks.h \
	src/live/stacks/leads.c src/live/stacks/leads.h \
	src/live/stacks/resolved_wait.c src/live/stacks/resolved_wait.h \
	src/live/stacks/runtime_frames.c src/live/stacks/runtime_frames.h \
	src/live/stacks/stacks_loop.c src/live/stacks/stacks_loop.h \
	src/live/stacks/stacks_messages.h \
	src/live/stacks/stacks_thread.c src/live/stacks/stacks_thread.h \
	src/live/stacks/symbolizer.c src/live/stacks/symbolizer.h \
	src/live/stacks/wait_details.c src/live/stacks/wait_details.h
