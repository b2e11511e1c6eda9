/* Preloaded, it stands in for a directory service that takes 8 s to look up the lab's user alice. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

int getpwuid_r(uid_t uid, struct passwd *entry, char *buffer, size_t size, struct passwd **result) {
    if (uid == 2001) sleep(8);
    return ((typeof(getpwuid_r) *)dlsym(RTLD_NEXT, "getpwuid_r"))(uid, entry, buffer, size, result);
}

int getpwnam_r(const char *name, struct passwd *entry, char *buffer, size_t size, struct passwd **result) {
    if (!strcmp(name, "alice")) sleep(8);
    return ((typeof(getpwnam_r) *)dlsym(RTLD_NEXT, "getpwnam_r"))(name, entry, buffer, size, result);
}
