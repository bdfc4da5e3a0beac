/* The npuc that pip puts on the PATH. It becomes the real program, which lies in the package beside its
 * libraries. A Python entry point would cost more time than a cached compile takes. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROGRAM_FOLDER "npuc/_native/bin"

typedef struct search {
    char folder[PATH_MAX]; /* empty until one is found */
    time_t installed;
} search;

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
    int length = snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return length > 0 && length < PATH_MAX;
}

/* Several Pythons may share a prefix. The last to install npuc is the one that wrote this launcher. */
static void consider(search *s, const char *parent, const char *name)
{
    char folder[PATH_MAX];
    struct stat facts;
    if (!join(folder, parent, name) || stat(folder, &facts) != 0)
        return;
    if (s->folder[0] == '\0' || facts.st_mtime > s->installed) {
        memcpy(s->folder, folder, sizeof folder);
        s->installed = facts.st_mtime;
    }
}

/* One wheel serves every Python, so the name of the folder under lib/ is not known beforehand. */
static void consider_pythons(search *s, const char *prefix, const char *lib_name)
{
    char lib[PATH_MAX], python[PATH_MAX];
    DIR *listing = join(lib, prefix, lib_name) ? opendir(lib) : NULL;
    if (listing == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (strncmp(entry->d_name, "py", 2) != 0 || !join(python, lib, entry->d_name))
            continue;
        consider(s, python, "site-packages/" PROGRAM_FOLDER);
        consider(s, python, "dist-packages/" PROGRAM_FOLDER);
    }
    closedir(listing);
}

static int fail(const char *what, const char *path)
{
    fprintf(stderr, "npuc: error: cannot %s %s: %s\n  hint: try 'python -m npuc', or install npuc again\n",
            what, path, strerror(errno));
    return 1;
}

int main(int argc, char **argv)
{
    (void)argc;
    char prefix[PATH_MAX], program[PATH_MAX];
    if (realpath("/proc/self/exe", prefix) == NULL)
        return fail("read", "/proc/self/exe");
    /* This file is <prefix>/bin/npuc. */
    char *slash;
    for (int i = 0; i < 2 && (slash = strrchr(prefix, '/')) != NULL; i++)
        *slash = '\0';

    search s = {0};
    consider(&s, prefix, PROGRAM_FOLDER); /* pip install --target */
    consider_pythons(&s, prefix, "lib");
    consider_pythons(&s, prefix, "lib64");
    if (s.folder[0] == '\0' || !join(program, s.folder, "npuc")) {
        errno = ENOENT;
        return fail("find the Python package npuc under", prefix);
    }
    execv(program, argv);
    return fail("start", program);
}
