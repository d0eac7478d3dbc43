#include "common/name.h"

const char *name_fault(struct text name)
{
    if (name.size == 0) {
        return "the lock name is empty; give it at least one character";
    }
    if (name.size > NAME_SIZE_MAX) {
        return "the lock name is too long; shorten it to 1024 bytes, or use its hash";
    }
    if (memchr(name.data, '\0', name.size)) {
        return "the lock name contains a NUL byte; encode binary names, for example as hex";
    }
    if (text_valid_utf8(name) != name.size) {
        return "the lock name is not valid UTF-8; convert it, or encode it as hex";
    }
    if (text_starts_with(name, text_of(NAME_RESERVED))) {
        return "lock names that begin with " NAME_RESERVED " are reserved; choose another";
    }
    return NULL;
}

const char *value_fault(struct text value)
{
    if (value.size > VALUE_SIZE_MAX) {
        return "the value is too long; shorten it to 1024 bytes, or store it elsewhere and give "
               "its "
               "key";
    }
    if (memchr(value.data, '\0', value.size) || text_valid_utf8(value) != value.size) {
        return "the value is not UTF-8 text, or contains a NUL byte; encode it, for example as hex";
    }
    return NULL;
}
