//! Certificates for the lab. Those of clients are put together here because no library issues X.509 v1.

use base64::Engine;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair,
    SignatureAlgorithm, SigningKey,
};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use yasna::models::ObjectIdentifier;
use yasna::tags::TAG_UTCTIME;
use yasna::{DERWriter, Tag};

const ISSUER: &str = "lab clients";
const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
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
        let key = rustls::crypto::aws_lc_rs::sign::any_supported_type(&key).unwrap();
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

/// In PEM.
pub struct ServerIdentity {
    pub authority: String,
    pub certificate: String,
    pub key: String,
}

impl ServerIdentity {
    /// For 127.0.0.1, with P-521 keys throughout. Every authority has the same name, and a key of its own.
    pub fn p521(authority_signs_with: &'static SignatureAlgorithm) -> Self {
        let authority_key = KeyPair::generate_for(authority_signs_with).unwrap();
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "lab servers");
        let authority = params.self_signed(&authority_key).unwrap();
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512).unwrap();
        let server = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        let issuer = Issuer::new(params, authority_key);
        Self {
            authority: authority.pem(),
            certificate: server.signed_by(&key, &issuer).unwrap().pem(),
            key: key.serialize_pem(),
        }
    }
}

fn algorithm(der: DERWriter) {
    der.write_sequence(|fields| {
        fields
            .next()
            .write_oid(&ObjectIdentifier::from_slice(ECDSA_WITH_SHA256))
    });
}

fn name(der: DERWriter, parts: &[(&[u64], &str)]) {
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
