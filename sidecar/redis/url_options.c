#include "sidecar/redis/url_options.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>

#include "sidecar/process/must.h"
#include "sidecar/redis/reply.h"

enum {
    OPTION_NAME_SIZE = 48
};

enum meaning {
    MEANS_DATABASE,
    MEANS_USER,
    MEANS_PASSWORD,
    MEANS_TLS,
    MEANS_SERVER_NAME,
    MEANS_GROUP,
    MEANS_SENTINEL_USER,
    MEANS_SENTINEL_PASSWORD,
    MEANS_SENTINEL_TLS,
    MEANS_TLS_FILE,
    MEANS_PREFIX,
    MEANS_ADDRESS,
    MEANS_TUNING,   /* of another client's connections */
    MEANS_LENIENCE, /* toward the certificate, which is checked all the same */
    MEANS_UNKNOWN,
};

/* In lower case, and without the '_', '-' and '.' that some clients put between words. */
static const char *const spellings[MEANS_UNKNOWN] = {
    [MEANS_DATABASE] = "db,database,defaultdatabase",
    [MEANS_USER] = "user,username",
    [MEANS_PASSWORD] = "pass,password,auth",
    [MEANS_TLS] = "ssl,tls,usessl,usetls",
    [MEANS_SERVER_NAME] = "servername,tlsservername,sslhost",
    [MEANS_GROUP] = "servicename,mastername,master,sentinelmasterid,sentinelmaster",
    [MEANS_SENTINEL_USER] = "sentineluser,sentinelusername",
    [MEANS_SENTINEL_PASSWORD] = "sentinelpass,sentinelpassword",
    [MEANS_SENTINEL_TLS] = "sentineltls,sentinelssl",
    [MEANS_TLS_FILE] = "sslcacerts,sslcapath,sslcadata,sslcertfile,sslkeyfile",
    [MEANS_PREFIX] = "prefix,keyprefix",
    [MEANS_ADDRESS] = "host,hostname,port,server,endpoint,address",
    [MEANS_TUNING] =
        "timeout,connecttimeout,connectiontimeout,commandtimeout,synctimeout,asynctimeout,"
        "responsetimeout,sockettimeout,socketconnecttimeout,dialtimeout,readtimeout,writetimeout,"
        "idletimeout,pooltimeout,keepalive,socketkeepalive,healthcheckinterval,abortconnect,"
        "connectretry,retryontimeout,maxretries,maxretriesperrequest,poolsize,maxconnections,"
        "minidleconns,maxidleconns,name,clientname,connectionname,libraryname,libraryversion,"
        "protocol,family,decoderesponses,encoding,lazyconnect,enablereadycheck,enableofflinequeue,"
        "allowadmin,resolvedns,configcheckseconds,tiebreaker,version,sslprotocols",
    [MEANS_LENIENCE] = "sslcertreqs,sslcheckhostname,verifypeer,skipverify,rejectunauthorized",
};

static enum meaning meaning_of(struct text name)
{
    char plain[OPTION_NAME_SIZE];
    size_t size = 0;
    for (size_t i = 0; i < name.size && size < sizeof plain - 1; i++) {
        if (!strchr("_-. ", name.data[i])) {
            plain[size++] = (char)tolower((unsigned char)name.data[i]);
        }
    }
    plain[size] = '\0';
    enum meaning meaning = 0;
    while (meaning < MEANS_UNKNOWN && !reply_has_flag(text_of(spellings[meaning]), plain)) {
        meaning++;
    }
    return meaning;
}

bool url_begins_with_option(const char *text)
{
    size_t size = strcspn(text, "=");
    return text[size] == '=' && meaning_of((struct text){text, size}) != MEANS_UNKNOWN;
}

void url_set_string(char **field, const char *value)
{
    free(*field);
    *field = value && *value ? must_allocate(strdup(value)) : NULL;
}

const char *url_take_database(struct url *url, const char *text)
{
    long long number = reply_digits(text_of(text));
    if (number < 0 || number > INT_MAX) {
        return "the database is not a number; write redis://host:6379/0, or for Sentinel "
               "redis+sentinel://host:26379/name/0";
    }
    url->database = (int)number;
    return NULL;
}

/* False if it is no such word. */
static bool read_switch(const char *value, bool *is_on)
{
    static const char *const words[] = {"false", "true", "no", "yes", "0", "1"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *is_on = i % 2 == 1;
            return true;
        }
    }
    return false;
}

static const char *take_tls(struct url *url, const char *value)
{
    bool was_on = url->tls;
    if (!read_switch(value, &url->tls)) {
        return "ssl must be true or false; or leave it out, and choose TLS with rediss://";
    }
    return was_on && !url->tls ? "it turns TLS both on and off; write rediss://host:6380 for TLS, "
                                 "or redis://host:6379 for none"
                               : NULL;
}

const char *url_take_option(struct url *url, const char *name, const char *value)
{
    char **const strings[MEANS_UNKNOWN + 1] = {
        [MEANS_USER] = &url->user,
        [MEANS_PASSWORD] = &url->password,
        [MEANS_SERVER_NAME] = &url->server_name,
        [MEANS_GROUP] = &url->group,
        [MEANS_SENTINEL_USER] = &url->sentinel_user,
        [MEANS_SENTINEL_PASSWORD] = &url->sentinel_password,
    };
    enum meaning meaning = meaning_of(text_of(name));
    switch (meaning) {
    case MEANS_DATABASE:
        return url_take_database(url, value);
    case MEANS_TLS:
        return take_tls(url, value);
    case MEANS_SENTINEL_TLS:
        url->has_sentinel_tls = true;
        return read_switch(value, &url->sentinel_tls) ? NULL : "sentinel_tls must be true or false";
    case MEANS_TLS_FILE:
        return "it names a file for TLS; give that as --redis-ca, --redis-cert or --redis-key";
    case MEANS_PREFIX:
        return "it has a prefix for keys; give that as --prefix";
    case MEANS_ADDRESS:
        return "it gives the host or the port as an option; write " URL_USUAL_FORM;
    case MEANS_TUNING:
    case MEANS_LENIENCE:
        return NULL;
    case MEANS_UNKNOWN:
        return "it has an unknown option, or a password with a ',' or '&'; write " URL_USUAL_FORM
               ", or rediss:// for TLS";
    default:
        url_set_string(strings[meaning], value);
        return NULL;
    }
}
