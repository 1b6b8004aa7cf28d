//! Verifies signatures by P-521 keys, which kubectl accepts and ring does not have.

use std::sync::{Arc, OnceLock};

use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, VerifyingKey};
use rustls::client::WebPkiServerVerifier;
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};
use rustls::{RootCertStore, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};

use crate::error::{Context, Result};

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

/// Go signs with SHA-512, and OpenSSL by default with SHA-256.
#[derive(Debug)]
enum P521With {
    Sha256,
    Sha384,
    Sha512,
}

impl SignatureVerificationAlgorithm for P521With {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let hash = match self {
            Self::Sha256 => Sha256::digest(message).to_vec(),
            Self::Sha384 => Sha384::digest(message).to_vec(),
            Self::Sha512 => Sha512::digest(message).to_vec(),
        };
        let key = VerifyingKey::from_sec1_bytes(public_key).map_err(|_| InvalidSignature)?;
        let signature = Signature::from_der(signature).map_err(|_| InvalidSignature)?;
        key.verify_prehash(&hash, &signature)
            .map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self {
            Self::Sha256 => alg_id::ECDSA_SHA256,
            Self::Sha384 => alg_id::ECDSA_SHA384,
            Self::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}

/// Adds P-521 to the algorithms of `provider`. rustls needs both lists to be static, so they are made once.
fn with_p521(provider: &CryptoProvider) -> WebPkiSupportedAlgorithms {
    static FOR_CERTIFICATES: OnceLock<Vec<Algorithm>> = OnceLock::new();
    static FOR_HANDSHAKES: OnceLock<Vec<(SignatureScheme, &[Algorithm])>> = OnceLock::new();
    const ADDED: &[Algorithm] = &[&P521With::Sha256, &P521With::Sha384, &P521With::Sha512];
    const SCHEME: (SignatureScheme, &[Algorithm]) =
        (SignatureScheme::ECDSA_NISTP521_SHA512, &[&P521With::Sha512]);
    let usual = provider.signature_verification_algorithms;
    WebPkiSupportedAlgorithms {
        all: FOR_CERTIFICATES.get_or_init(|| [usual.all, ADDED].concat()),
        mapping: FOR_HANDSHAKES.get_or_init(|| [usual.mapping, &[SCHEME]].concat()),
    }
}

/// rustls's usual verifier for these certificate authorities, with P-521 added.
pub fn verifier(
    authorities: &[Vec<u8>],
    provider: &CryptoProvider,
) -> Result<Arc<WebPkiServerVerifier>> {
    let attempt = "cannot use the certificate authority";
    let mut roots = RootCertStore::empty();
    for authority in authorities {
        roots
            .add(CertificateDer::from_slice(authority))
            .context(attempt)?;
    }
    let provider = CryptoProvider {
        signature_verification_algorithms: with_p521(provider),
        ..provider.clone()
    };
    WebPkiServerVerifier::builder_with_provider(roots.into(), provider.into())
        .build()
        .context(attempt)
}
