libperftop_a_SOURCES += \
	src/analysis/activity.h \
	src/analysis/cause_tree.c src/analysis/cause_tree.h \
	src/analysis/cgroup_label.c src/analysis/cgroup_label.h \
	src/analysis/cgroup_spec.c src/analysis/cgroup_spec.h \
	src/analysis/critical_path.c src/analysis/critical_path.h \
	src/analysis/diff.c src/analysis/diff.h \
	src/analysis/flame.c src/analysis/flame.h \
	src/analysis/fold.c src/analysis/fold.h \
	src/analysis/hot.c src/analysis/hot.h \
	src/analysis/kills.c src/analysis/kills.h \
	src/analysis/other_sides.c src/analysis/other_sides.h \
	src/analysis/peers.c src/analysis/peers.h \
	src/analysis/rollup.c src/analysis/rollup.h \
	src/analysis/root_causes.c src/analysis/root_causes.h \
	src/analysis/scale.h \
	src/analysis/scope.c src/analysis/scope.h \
	src/analysis/selection.c src/analysis/selection.h \
	src/analysis/stall_shares.c src/analysis/stall_shares.h \
	src/analysis/stall_sum.c src/analysis/stall_sum.h
