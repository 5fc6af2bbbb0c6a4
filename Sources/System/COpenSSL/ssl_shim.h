// libssl, with functions for the macros that Swift cannot import.
#include <openssl/ssl.h>
