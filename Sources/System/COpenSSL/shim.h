#include "crypto_shim.h"
#include "ssl_shim.h"
