// Loads and unloads a plugin that uses Triops, from a program that does not.

#include <dlfcn.h>

#include <chrono>
#include <thread>

int main(int /*count*/, char** arguments) {
  for (int round = 0; round < 5; ++round) {
    void* const module = dlopen(arguments[1], RTLD_NOW);
    if (module == nullptr || !reinterpret_cast<bool (*)()>(dlsym(module, "Work"))()) return 1;
    dlclose(module);
    // Threads whose code is gone would crash now.
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}
