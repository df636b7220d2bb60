// Opens a sealed value as Pocketenv's backends do. Usage: unseal.mjs PUBLIC_HEX SECRET_HEX SEALED
import process from "node:process";
import sodium from "libsodium-wrappers";

await sodium.ready;
const [publicKey, secretKey, sealed] = process.argv.slice(2);
const box = sodium.from_base64(sealed, sodium.base64_variants.URLSAFE_NO_PADDING);
process.stdout.write(sodium.crypto_box_seal_open(box, sodium.from_hex(publicKey), sodium.from_hex(secretKey)));
