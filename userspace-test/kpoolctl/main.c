// SPDX-License-Identifier: GPL-2.0
#include "support/library.h"

int main(int argc, char **argv)
{
	return test_main(argc, argv, &library_fixture);
}
