/** OAuth's authorization endpoint, which is a page of the web client. */
export const CONSENT_PATH = '/authorize';
