#pragma once

#include <functional>
#include <string>

#include <gmock/gmock.h>

#include "abele/error.h"

namespace abele::test {

template <typename Exception>
testing::AssertionResult throws(const std::function<void()>& action, const std::string& text) {
  try {
    action();
  } catch (const Exception& error) {
    if (std::string(error.what()).find(text) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace abele::test

/// Expects the statement to throw `Exception` with `text` in its message.
#define EXPECT_ERROR(Exception, text, ...) \
  EXPECT_TRUE(::abele::test::throws<Exception>([&] { __VA_ARGS__; }, text))
