TESTS += %D%/scripts.sh
EXTRA_DIST += %D%/scripts.sh
