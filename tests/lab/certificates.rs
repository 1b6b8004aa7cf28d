//! Client certificates for the lab. They are put together here because no library issues X.509 v1.

use base64::Engine;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, KeyPair, SigningKey,
};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use yasna::models::ObjectIdentifier;
use yasna::tags::TAG_UTCTIME;
use yasna::{DERWriter, Tag};

const ISSUER: &str = "lab clients";
pub const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
const ORGANIZATION: &[u64] = &[2, 5, 4, 10];
const ECDSA_WITH_SHA256: &[u64] = &[1, 2, 840, 10045, 4, 3, 2];

pub struct Authority {
    key: KeyPair,
}

impl Default for Authority {
    fn default() -> Self {
        Self::new()
    }
}

impl Authority {
    pub fn new() -> Self {
        Self {
            key: KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(),
        }
    }

    pub fn certificate(&self) -> String {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, ISSUER);
        params.self_signed(&self.key).unwrap().pem()
    }

    /// An administrator's certificate for `key_pem`, in X.509 `version` 1 or 3.
    pub fn issue(&self, key_pem: &str, version: u8) -> String {
        let key = PrivateKeyDer::from_pem_slice(key_pem.as_bytes()).unwrap();
        let key = rustls::crypto::ring::sign::any_supported_type(&key).unwrap();
        let signed = yasna::construct_der(|der| {
            der.write_sequence(|fields| {
                if version > 1 {
                    fields
                        .next()
                        .write_tagged(Tag::context(0), |der| der.write_u8(version - 1));
                }
                fields.next().write_u8(1);
                algorithm(fields.next());
                name(fields.next(), &[(COMMON_NAME, ISSUER)]);
                fields.next().write_sequence(|validity| {
                    for time in [b"200101000000Z", b"491231000000Z"] {
                        validity
                            .next()
                            .write_tagged_implicit(TAG_UTCTIME, |der| der.write_bytes(time));
                    }
                });
                name(
                    fields.next(),
                    &[(ORGANIZATION, "system:masters"), (COMMON_NAME, "certified")],
                );
                fields.next().write_der(&key.public_key().unwrap());
            })
        });
        let signature = self.key.sign(&signed).unwrap();
        let certificate = yasna::construct_der(|der| {
            der.write_sequence(|fields| {
                fields.next().write_der(&signed);
                algorithm(fields.next());
                fields
                    .next()
                    .write_bitvec_bytes(&signature, signature.len() * 8);
            })
        });
        let body = base64::engine::general_purpose::STANDARD.encode(certificate);
        format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n")
    }
}

fn algorithm(der: DERWriter) {
    der.write_sequence(|fields| {
        fields
            .next()
            .write_oid(&ObjectIdentifier::from_slice(ECDSA_WITH_SHA256))
    });
}

pub fn name(der: DERWriter, parts: &[(&[u64], &str)]) {
    der.write_sequence(|names| {
        for (kind, value) in parts {
            names.next().write_set(|set| {
                set.next().write_sequence(|pair| {
                    pair.next().write_oid(&ObjectIdentifier::from_slice(kind));
                    pair.next().write_utf8_string(value);
                })
            });
        }
    });
}
