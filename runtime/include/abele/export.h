#pragma once

/// Marks what Abele's shared libraries export. All else is hidden.
#define ABELE_API __attribute__((visibility("default")))
