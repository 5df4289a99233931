#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest.h>

int main(int argument_count, char** arguments) {
  doctest::Context context;
  // One fault fails thousands of random cases, and later checks may index what an earlier one
  // sized.
  context.setOption("abort-after", 1);
  context.applyCommandLine(argument_count, arguments);
  return context.run();
}
