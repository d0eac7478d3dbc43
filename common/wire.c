#include "common/wire.h"

Google__Protobuf__Duration *wire_from_duration(Google__Protobuf__Duration *field, nanos duration)
{
    duration = clock_max(duration, 0);
    *field = (Google__Protobuf__Duration)GOOGLE__PROTOBUF__DURATION__INIT;
    field->seconds = duration / SECOND;
    field->nanos = (int32_t)(duration % SECOND);
    return field;
}

nanos wire_to_duration(const Google__Protobuf__Duration *field, nanos absent)
{
    if (!field) {
        return absent;
    }
    if (field->seconds < 0 || field->nanos < 0 || field->nanos >= SECOND) {
        return -1;
    }
    return field->seconds >= NEVER / SECOND ? NEVER : field->seconds * SECOND + field->nanos;
}
