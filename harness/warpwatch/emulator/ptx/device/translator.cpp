// Starts the translator, and keeps what it says in the user's cache.
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "running.h"

namespace warpwatch_ptx {
namespace {

// The user's cache or, where that cannot be written, as in many containers, a folder that goes with the process.
struct Folder {
  std::string path;
  pid_t owner = 0;
  Folder() {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    path = (cache && *cache ? cache : std::string(home ? home : "/dev/null") + "/.cache") + "/warpwatch/emulator/ptx";
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (!access(path.c_str(), W_OK)) return;
    path = std::filesystem::temp_directory_path(error) / "warpwatch-ptx-XXXXXX";
    if (!mkdtemp(path.data())) runtime::fail(runtime::nowhere(), "cannot make %s: %m", path.c_str());
    owner = getpid();
  }
  ~Folder() {
    std::error_code error;
    if (owner == getpid()) std::filesystem::remove_all(path, error);
  }
};

std::string contents_of(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

bool starts_with(const std::string& text, const char* start) { return !text.rfind(start, 0); }

bool is_whole(const std::string& lines) { return lines.size() >= 4 && !lines.compare(lines.size() - 4, 4, "end\n"); }

void translate(const std::vector<std::string_view>& ptx, std::vector<std::string> words, const std::string& output) {
  int input = memfd_create("ptx", MFD_CLOEXEC);
  FILE* stream = fdopen(input, "w");
  if (!stream) runtime::fail(runtime::nowhere(), "cannot hand PTX to the translator: %m");
  for (std::string_view text : ptx) fwrite(text.data(), 1, text.size(), stream), fputc(0, stream);
  rewind(stream);
  std::vector<char*> command;
  for (std::string& word : words) command.push_back(word.data());
  command.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  pid_t child;
  if (int error = posix_spawnp(&child, command[0], &actions, nullptr, command.data(), environ))
    runtime::fail(runtime::nowhere(), "cannot start %s, which translates PTX: %s", command[0], strerror(error));
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
  posix_spawn_file_actions_destroy(&actions);
  fclose(stream);
}

// Returns false if the cache has lost or damaged a part. Dates tell the translator what is still in use.
bool load_code(Translation& translation, const std::string& folder) {
  if (!starts_with(translation.lines, "code ")) return true;
  std::string path = folder + "/" + translation.lines.substr(5, translation.lines.find('\n') - 5);
  translation.code = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  translation.code ? utimensat(AT_FDCWD, path.c_str(), nullptr, 0) : unlink(path.c_str());
  return translation.code;
}

}  // namespace

Translation translation_of(const Ptx& ptx, const char* kernel_name, Purpose purpose) {
  static Folder folder;
  Dl_info stand_in;
  dladdr((void*)translation_of, &stand_in);
  std::vector<std::string> words;
  for (const char* const* word = translator_command; *word; ++word) words.push_back(*word);
  if (kernel_name) words.push_back(std::string("--kernel=") + kernel_name);
  if (purpose == Purpose::registers) words.push_back("--registers-with=" + ptx.options);
  if (purpose == Purpose::counts) words.push_back("--counted-with=" + ptx.options);
  std::hash<std::string_view> hash;
  std::string of_ptx, of_words;
  for (std::string_view text : ptx.texts) of_ptx += std::to_string(hash(text)) + " ";
  for (const std::string& word : words) of_words += word + " ";
  std::string kept = folder.path + "/" + std::to_string(hash(of_ptx)) + "-" + std::to_string(hash(of_words));

  Translation translation{contents_of(kept), nullptr};
  if (is_whole(translation.lines) && load_code(translation, folder.path)) {
    utimensat(AT_FDCWD, kept.c_str(), nullptr, 0);
    return translation;
  }
  std::string part = kept + "." + std::to_string(getpid());
  words.insert(words.end(), {"--folder=" + folder.path, std::string("--stand-in=") + stand_in.dli_fname});
  translate(ptx.texts, words, part);
  const std::string& lines = translation.lines = contents_of(part);
  bool is_good = is_whole(lines) && !starts_with(lines, "error ") && !starts_with(lines, "unreadable ");
  is_good ? rename(part.c_str(), kept.c_str()) : unlink(part.c_str());
  std::string subject = kernel_name ? "kernel " + demangled(kernel_name) : "the module's variables";
  std::string cause = is_whole(lines) ? lines.substr(0, lines.find('\n')) : "error the translator stopped early";
  cause.erase(0, cause.find(' ') + 1);
  if (starts_with(lines, "unreadable ")) lacks("a way to read " + subject + ": " + cause);
  if (!is_good) runtime::fail(runtime::nowhere(), "cannot translate %s: %s", subject.c_str(), cause.c_str());
  if (!load_code(translation, folder.path))
    runtime::fail(runtime::nowhere(), "cannot load %s: %s", subject.c_str(), dlerror());
  return translation;
}

}  // namespace warpwatch_ptx
