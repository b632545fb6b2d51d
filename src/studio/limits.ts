/** The sizes that the studio's server and its web app both need. */
export const PAGE_SIZE = 50;
export const UPLOAD_LIMITS = { megabytes: 50, files: 200 };
