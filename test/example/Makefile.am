if HAVE_CHECK
TESTS += %D%/out_of_tree.sh

# It runs last: `make install` briefly takes libraries from under the other tests to relink them.
out_of_tree_log = %D%/out_of_tree.log
$(out_of_tree_log): | $(filter-out $(out_of_tree_log),$(TEST_LOGS))
endif

EXTRA_DIST += %D%/out_of_tree.sh contrib/examples/component/Makefile \
	contrib/examples/component/example.c
