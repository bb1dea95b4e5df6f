// The runtime's names and messages for its errors, read from the user's own libcudart when the stand-in is built.
#pragma once

namespace warpwatch_host {

struct ErrorText {
  int code;
  const char *name, *message;
};
extern const ErrorText error_texts[];  // The last has no name.

}  // namespace warpwatch_host
