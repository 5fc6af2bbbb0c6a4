// libcrypto, with functions for the macros that Swift cannot import.
#include <openssl/cms.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

static inline void shim_OPENSSL_free(void *memory) { OPENSSL_free(memory); }

static inline int shim_sk_GENERAL_NAME_num(const GENERAL_NAMES *names) { return sk_GENERAL_NAME_num(names); }

static inline GENERAL_NAME *shim_sk_GENERAL_NAME_value(const GENERAL_NAMES *names, int index) {
  return sk_GENERAL_NAME_value(names, index);
}

static inline EVP_PKEY *shim_EVP_EC_gen(const char *curve) { return EVP_EC_gen(curve); }

static inline X509 *shim_sk_X509_shift(STACK_OF(X509) *certificates) { return sk_X509_shift(certificates); }

static inline void shim_sk_X509_free(STACK_OF(X509) *certificates) { sk_X509_free(certificates); }

static inline STACK_OF(X509) *shim_sk_X509_new(void) { return sk_X509_new_null(); }
static inline int shim_sk_X509_push(STACK_OF(X509) *list, X509 *certificate) { return sk_X509_push(list, certificate); }
static inline int shim_sk_X509_CRL_num(const STACK_OF(X509_CRL) *list) { return sk_X509_CRL_num(list); }
static inline X509_CRL *shim_sk_X509_CRL_value(const STACK_OF(X509_CRL) *list, int index) {
  return sk_X509_CRL_value(list, index);
}
static inline int shim_sk_GENERAL_SUBTREE_num(const STACK_OF(GENERAL_SUBTREE) *list) {
  return sk_GENERAL_SUBTREE_num(list);
}
static inline GENERAL_SUBTREE *shim_sk_GENERAL_SUBTREE_value(const STACK_OF(GENERAL_SUBTREE) *list, int index) {
  return sk_GENERAL_SUBTREE_value(list, index);
}
static inline int shim_sk_X509_REVOKED_num(const STACK_OF(X509_REVOKED) *list) { return sk_X509_REVOKED_num(list); }
static inline X509_REVOKED *shim_sk_X509_REVOKED_value(const STACK_OF(X509_REVOKED) *list, int index) {
  return sk_X509_REVOKED_value(list, index);
}
static inline CMS_SignerInfo *shim_CMS_only_signer(CMS_ContentInfo *cms) {
  STACK_OF(CMS_SignerInfo) *signers = CMS_get0_SignerInfos(cms);
  return sk_CMS_SignerInfo_num(signers) == 1 ? sk_CMS_SignerInfo_value(signers, 0) : NULL;
}
static inline int shim_ERR_is_unsupported(unsigned long code) { return ERR_GET_REASON(code) == ERR_R_UNSUPPORTED; }

// The EVP interface allocates and looks up its provider for each digest, which costs more than hashing a token.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
static inline void shim_SHA256(const void *message, size_t length, unsigned char *digest) {
  SHA256_CTX context;
  SHA256_Init(&context);
  SHA256_Update(&context, message, length);
  SHA256_Final(digest, &context);
}
#pragma clang diagnostic pop
