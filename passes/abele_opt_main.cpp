#include "passes/abele_opt.h"

int main(int argc, char** argv) { return abele::passes::opt_main(argc, argv); }
