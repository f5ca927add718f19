#include "wavesmith/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "wavesmith/error.hpp"
#include "wavesmith/limits.hpp"

namespace wavesmith {
namespace {

[[noreturn]] void fail(const std::string& path, std::string_view action) {
  throw Error({{fmt::format("cannot {}: {}", action, std::generic_category().message(errno)), path}});
}

struct File {
  int descriptor;

  explicit File(int opened) : descriptor(opened) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor >= 0) close(descriptor);
  }

  // Closes too, because some file systems report a full disk only then.
  bool write_all(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor, bytes.data(), bytes.size());
      if (written < 0) return false;
      bytes = bytes.subspan(written);
    }
    return close(std::exchange(descriptor, -1)) == 0;
  }
};

}  // namespace

std::string read_file(const std::string& path) {
  const File file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.descriptor < 0 || fstat(file.descriptor, &status) != 0) fail(path, "read");
  std::string text;
  // The spare room shows the end of the file at once, and takes a missing last newline.
  for (size_t size = 0, room = status.st_size + 4096;; room = std::clamp(size, size_t{4096}, size_t{1} << 20)) {
    if (std::max<size_t>(size, status.st_size) > limits::kFileBytes) {
      throw Error({{fmt::format("the file is larger than the limit of {} MiB", limits::kFileBytes >> 20), path}});
    }
    if (size == text.size()) text.resize(size + room);
    const ssize_t count = read(file.descriptor, text.data() + size, text.size() - size);
    if (count < 0) fail(path, "read");
    if (count == 0) {
      text.resize(size);
      return text;
    }
    size += count;
  }
}

void write_file(const std::string& path, std::span<const std::byte> bytes) {
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  // A pipe or a device cannot be replaced.
  if (path == "-" || (exists && !S_ISREG(status.st_mode))) {
    File file(path == "-" ? dup(STDOUT_FILENO) : open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file.descriptor < 0 || !file.write_all(bytes)) fail(path, "write");
    return;
  }
  std::array<char, PATH_MAX> resolved{};
  const std::string destination = exists && realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
  const std::string draft = fmt::format("{}.wavesmith-{}", destination.substr(0, destination.rfind('/') + 1), gettid());
  unlink(draft.c_str());
  File file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.descriptor < 0) fail(path, "write");
  if (exists) fchmod(file.descriptor, status.st_mode & 0777);
  if (!file.write_all(bytes) || rename(draft.c_str(), destination.c_str()) != 0) {
    const int cause = errno;
    unlink(draft.c_str());
    errno = cause;
    fail(path, "write");
  }
}

}  // namespace wavesmith
