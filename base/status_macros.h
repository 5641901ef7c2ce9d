#ifndef TFPROF_BASE_STATUS_MACROS_H_
#define TFPROF_BASE_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define TFPROF_RETURN_IF_ERROR(expression)                            \
  do {                                                                \
    if (absl::Status tfprof_error = (expression); !tfprof_error.ok()) \
      return tfprof_error;                                            \
  } while (false)

#define TFPROF_JOIN_TOKENS_(a, b) a##b
#define TFPROF_JOIN_(a, b) TFPROF_JOIN_TOKENS_(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` can be a declaration.
#define TFPROF_ASSIGN_OR_RETURN_(result, target, expression) \
  auto result = (expression);                                \
  if (!result.ok()) return result.status();                  \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define TFPROF_ASSIGN_OR_RETURN(target, expression) \
  TFPROF_ASSIGN_OR_RETURN_(TFPROF_JOIN_(result_, __LINE__), target, expression)

#endif  // TFPROF_BASE_STATUS_MACROS_H_
